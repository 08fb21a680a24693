# Plugins and their options come from the registry, and the other options from keysieve.settings.
# `keysieve plugins NAME` and `keysieve plugins settings` list them.
defaults:
  - settings
  - dataset: warped
  - task: null
  - detector: fast_sift
  - selector: all
  - selector@then: null
  - selector@last: null
  - matcher: exact
  - encoder: rootsift
  - reducer: none
  - metric: null
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# keysieve writes each run's folder itself, whole or not at all.
hydra:
  output_subdir: null
  job:
    chdir: false
  sweep:
    subdir: .
