- id: kistore-verify
  name: kistore verify
  description: Check the staged records, and that none was changed or removed.
  entry: kistore hooks run pre-commit
  language: python
  pass_filenames: false
  # The framework lists no deleted files, and a deletion is what must be caught.
  always_run: true
