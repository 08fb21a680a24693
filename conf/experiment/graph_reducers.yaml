# Graph paper, figure 7 and table 3: four reductions of the histograms to 128 dimensions, against
# selection alone and selection followed by PCA.
dataset: {name: oxford, protocol: all_good}
detector: sift
encoder: bow
vocabulary: {size: 100000}
sweeps:
  - selector=all reducer=none,pca,lpp,sr_lpp,laplacian_score
  - selector=graph reducer=none,pca
figures:
  - {title: "Table 3: mean mAP and time", kind: table, y: [map, time_reduce_s, index_bytes]}
  - {title: "Figure 7: mAP per landmark", y: map, x: group}
