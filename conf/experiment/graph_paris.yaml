# Graph paper, figure 9 and table 4: selected features against other encoders, on the 55 standard
# Paris queries. Needs the extra `cnn`.
dataset: paris
detector: sift
vocabulary: {size: 100000}
sweeps:
  - encoder=bow,rootsift,vlad,fisher selector=all,graph
  - encoder=bow selector=graph selector.weights=image,database
  - encoder=cnn encoder.backbone=resnet18.a1_in1k encoder.size=384 encoder.features=fc,bilinear
figures:
  - {title: "Table 4: mean mAP", kind: table, y: [kept_fraction, map]}
  - {title: "Figure 9: bag of words", y: map, x: group, where: {encoder: bow}}
  - {title: "Figure 9: each encoder with all points", y: map, x: group, where: {selector: all}}
  - {title: "Figure 9 in numbers", kind: table, y: map, x: group}
