# Graph paper, table 1: the points and storage saved on the labelled Oxford images.
dataset: {name: oxford, labelled_only: true}
detector: sift
encoder: rootsift
vocabulary: {size: 100000}
sweeps:
  - selector=all,graph
figures:
  - title: "Table 1: points and storage"
    kind: table
    y: [keypoints_kept, kept_fraction, storage_bytes, storage_saved, index_bytes, time_query_s]
