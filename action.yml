name: kistore
description: Fail a pull request that is slower than its merge base, and keep the main branch's results.
inputs:
  command:
    description: A shell command that runs your benchmarks. {out} in it is a file for it to write.
    required: true
  setup:
    description: A shell command that builds the code. It runs once in each checkout.
    default: ""
  flags:
    description: Further flags of `kistore run`, split at spaces, such as --by impl --threshold 10.
    default: ""
  branch:
    description: The branch that holds the results.
    default: kistore
  pages:
    description: If true, the main branch also publishes the results on GitHub Pages.
    default: "false"
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      id: python
      with:
        python-version: "3.13"
        # Your benchmarks keep the Python that they had.
        update-environment: false
    - name: Install kistore
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/kistore"
        "$RUNNER_TEMP/kistore/bin/pip" install -q "${GITHUB_ACTION_PATH}[web]"
        mkdir -p "$RUNNER_TEMP/kistore/only"
        ln -sf ../bin/kistore "$RUNNER_TEMP/kistore/only/kistore"
        echo "$RUNNER_TEMP/kistore/only" >> "$GITHUB_PATH"
    - name: Measure
      id: measure
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SETUP: ${{ inputs.setup }}
        FLAGS: ${{ inputs.flags }}
        BRANCH: ${{ inputs.branch }}
        MAIN: ${{ github.event.repository.default_branch }}
      run: |
        read -ra flags <<< "$FLAGS"
        flags+=(${SETUP:+--setup "$SETUP"} --summary "$GITHUB_STEP_SUMMARY")
        case "$GITHUB_EVENT_NAME $GITHUB_REF" in
          "push refs/heads/$MAIN" | "schedule "* | "workflow_dispatch refs/heads/$MAIN")
            # The first job finds no such branch, and starts it.
            git fetch -q origin "+refs/heads/$BRANCH:refs/remotes/origin/$BRANCH" 2>/dev/null || true
            kistore init --branch "$BRANCH"
            kistore run --rounds 2 --branch "$GITHUB_REF_NAME" "${flags[@]}" -- sh -c "$COMMAND"
            kistore sync origin
            echo "stored=true" >> "$GITHUB_OUTPUT"
            ;;
          "pull_request_target "*)
            echo "Use pull_request: this event checks out the base, not the change." >&2
            exit 1
            ;;
          *)
            # This needs no history and no token, so a fork and a second attempt fare the same.
            if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
              git fetch -q --no-tags --unshallow origin "$(git rev-parse HEAD)"
            fi
            git fetch -q --no-tags origin "refs/heads/${GITHUB_BASE_REF:-$MAIN}"
            base=$(git merge-base HEAD FETCH_HEAD)
            kistore run --against "$base" --dry-run "${flags[@]}" -- sh -c "$COMMAND"
            ;;
        esac
    - uses: actions/configure-pages@v6
      id: pages
      if: inputs.pages == 'true' && steps.measure.outputs.stored == 'true'
    - name: Build the pages
      if: inputs.pages == 'true' && steps.measure.outputs.stored == 'true'
      shell: bash
      env:
        KISTORE_URL: ${{ steps.pages.outputs.base_url }}
      run: kistore site "$RUNNER_TEMP/kistore-site"
    - uses: actions/upload-pages-artifact@v5
      if: inputs.pages == 'true' && steps.measure.outputs.stored == 'true'
      with:
        path: ${{ runner.temp }}/kistore-site
    - uses: actions/deploy-pages@v5
      if: inputs.pages == 'true' && steps.measure.outputs.stored == 'true'
