# Localization, search and matching on the embedded photographs. So little data can't show a loss
# to be under the usual tolerance of 0.02.
pictures: 2
draws: 1
repeats: 1
tolerance: 0.05
sweeps:
  - task=localization dataset.rooms=24 dataset.views=5 dataset.width=320 selector=tracks budget=96
  - dataset=views selector=useful budget=0.1,0.25
  - dataset=views selector=graph
  - dataset=warped selector=learned,anms budget=0.25
  - dataset=warped selector=criteria
