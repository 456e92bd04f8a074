# For hosts without server hooks. Copy to .github/workflows/, set the repository variable
# KISTORE_SOURCE to a pip requirement (git+https://…/kistore@COMMIT), and make the job required.
name: Verify records
on: [push, pull_request]
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install kistore
        env:
          KISTORE_SOURCE: ${{ vars.KISTORE_SOURCE }}
        run: pip install "$KISTORE_SOURCE"
      - name: Verify
        env:
          BEFORE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          # For a new branch BEFORE is all zeros, and every commit is checked.
          if [ -n "${BEFORE//0/}" ] && ! git merge-base --is-ancestor "$BEFORE" HEAD; then
            echo "History was rewritten: $BEFORE is not an ancestor of this commit." >&2
            exit 1
          fi
          kistore verify --range "$BEFORE..HEAD"
