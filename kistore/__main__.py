from kistore.cli.main import main

raise SystemExit(main())
