# Add this to .gitlab-ci.yml, and set the CI/CD variables:
#   KISTORE_SOURCE  a pip requirement (git+https://…/kistore@COMMIT)
#   BENCHMARKS      your command, such as: pytest --benchmark-json {out}
#   INSTALL         what that needs, such as: pip install -e . pytest-benchmark
# Do not mark them Protected, or a merge request will lack them.
# To keep the default branch's results, allow job tokens to push to the repository.
.kistore:
  image: python:3.13
  variables:
    GIT_DEPTH: 0
  before_script:
    - pip install -q "$KISTORE_SOURCE"
    - sh -c "$INSTALL"

compare-benchmarks:
  extends: .kistore
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - kistore run --against "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --dry-run -- sh -c "$BENCHMARKS"

store-benchmarks:
  extends: .kistore
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - git fetch -q origin "+refs/heads/kistore:refs/remotes/origin/kistore" || true
    - kistore init --branch kistore
    - kistore run --rounds 2 --branch "$CI_COMMIT_BRANCH" -- sh -c "$BENCHMARKS"
    - kistore sync origin
