# Publishes the store on GitHub Pages. Copy to .github/workflows/, choose "GitHub Actions" as the
# source of Pages, and set the repository variable KISTORE_SOURCE to git+https://…/kistore@COMMIT.
name: Publish the site
on:
  push:
    branches: [main]
permissions:
  contents: read
  pages: write
  id-token: write
concurrency: pages
jobs:
  publish:
    runs-on: ubuntu-latest
    environment: github-pages
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: actions/configure-pages@v6
        id: pages
      - name: Install kistore
        env:
          KISTORE_SOURCE: ${{ vars.KISTORE_SOURCE }}
        run: pip install "kistore[web] @ $KISTORE_SOURCE"
      - name: Build
        env:
          KISTORE_URL: ${{ steps.pages.outputs.base_url }}
        run: kistore verify && kistore site _site
      - uses: actions/upload-pages-artifact@v5
      - uses: actions/deploy-pages@v5
