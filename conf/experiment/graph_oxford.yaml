# Graph paper, figures 4 and 5 and table 2: original against selected features under each encoder,
# and CNN features, with every good Oxford image as a query. Needs the extra `cnn`.
dataset: {name: oxford, protocol: all_good}
detector: sift
vocabulary: {size: 100000}
sweeps:
  - encoder=bow,rootsift,vlad selector=all,graph
  - encoder=bow,rootsift selector=graph selector.weights=image,database
  - encoder=cnn encoder.backbone=resnet18.a1_in1k encoder.size=384 encoder.features=fc,bilinear
figures:
  - {title: "Table 2: mean mAP", kind: table, y: [kept_fraction, map]}
  - {title: "Figure 4: bag of words", y: map, x: group, where: {encoder: bow}}
  - {title: "Figure 4: RootSIFT", y: map, x: group, where: {encoder: rootsift}}
  - {title: "Figure 5: VLAD and CNN features", y: map, x: group, where: {encoder: [vlad, cnn]}}
