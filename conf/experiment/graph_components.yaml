# Graph paper, figure 3: correct matches against component size, on pairs of Oxford images.
# A match is correct when RANSAC verifies it. n=50 drops every isolated point.
dataset: {name: oxford, protocol: pairs, partners: 2}
detector: sift
vocabulary: {size: 100000}
apply_to: both
controls: [all, random]
draws: 1
repeats: 1
sweeps:
  - selector=graph selector.n=50 selector.gamma=2,5,10,20,50,200,100000
  - selector=all
figures:
  - {title: "Figure 3: correct matches", kind: line, y: correct_matches, x: selector.gamma}
  - {title: "Figure 3: Keble", kind: line, y: correct_matches, x: selector.gamma, where: {group: keble}}
  - title: "Figure 3: All Souls"
    kind: line
    y: correct_matches
    x: selector.gamma
    where: {group: all_souls}
  - {title: Points kept against component size, kind: line, y: kept_fraction, x: selector.gamma}
