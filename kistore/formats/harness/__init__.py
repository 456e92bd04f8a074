"""From a harness's `Result` to a run and its parts. A reader fills in `result`; `runs` takes it."""
