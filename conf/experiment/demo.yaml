# Localization, search and matching on the embedded photographs, in under half a minute.
pictures: 2
draws: 1
repeats: 1
tolerance: 0.05
sweeps:
  - dataset=rooms dataset.rooms=12 dataset.views=6 task=localization selector=tracks budget=32,96
  - dataset=views selector=useful budget=0.1,0.25
  - dataset=views selector=graph
  - dataset=warped selector=learned,anms budget=0.1,0.25
  - dataset=warped selector=criteria
