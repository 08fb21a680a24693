"""The compiled loops of `balanced` and `tracks`."""

import heapq

import numpy as np

from keysieve.api import Array, compiled

_FIRST_LEVEL, _GROWTH = 16, 2**0.5


@compiled(fastmath=True, error_model="numpy")
def least_crowded_first(
    x: Array, y: Array, strengths: Array, reach: float, given: int, placed: int
) -> Array:
    """The greedy order of strength / (1 + crowding), after the first `given`. Inputs move.

    After the first `placed`, the rest follow by their last scores.
    """
    order, crowding, scores = np.arange(len(x)), np.ones_like(x), strengths.copy()
    one, scale = np.float32(1), np.float32(1 / reach**2)
    for done in range(placed):
        if done >= given:
            # Positive floats sort as their bits do, and a maximum of integers is vectorised.
            bits, top, best = scores[done:].view(np.int32), np.int32(0), 0
            for n in range(len(bits)):
                top = max(top, bits[n])
            while bits[best] != top:
                best += 1
            best += done
            order[done], order[best] = order[best], order[done]
            for column in (x, y, strengths, crowding):
                column[done], column[best] = column[best], column[done]
        rest, at_x, at_y = slice(max(done + 1, given), None), x[done], y[done]
        xs, ys, crowds, own, out = x[rest], y[rest], crowding[rest], strengths[rest], scores[rest]
        for n in range(len(xs)):
            squared = (xs[n] - at_x) ** 2 + (ys[n] - at_y) ** 2
            near = one / (one + squared * scale)
            crowds[n] += near * near + (np.float32(3) if squared < one else np.float32(0))
            out[n] = own[n] / crowds[n]
    placed = max(placed, given)
    order[placed:] = order[placed:][np.argsort(-scores[placed:], kind="mergesort")]
    return order


@compiled()
def whole_tracks_first(
    starts: Array, images: Array, cells: Array, spots: Array, worth: Array, kernel: Array
) -> Array:
    """The order in which to take tracks, so that any budget cuts through few of them.

    The images are filled to one level after another. At each, the best track is taken for as long
    as one fits into all of its images. A track is worth less where its points are crowded.

    Args:
        starts: Where each track's keypoints start in the next three arrays, and where they end.
        images: Each keypoint's image.
        cells: (N, 2) its cell in a grid over the image.
        spots: Its position, numbered across all images. SIFT puts several keypoints on some.
        kernel: The crowding that a point adds to the square of cells around it.
    """
    held, width = np.zeros(images.max() + 1, np.int32), len(kernel)
    crowding = np.zeros((len(held), cells.max() + width, cells.max() + width), np.float32)
    is_covered = np.zeros(spots.max() + 1, np.bool_)
    order, waiting, level = [0][:0], [(-worth[n], n) for n in range(len(worth))], _FIRST_LEVEL * 1.0
    while waiting:
        heap, waiting = waiting, waiting[:0]
        heapq.heapify(heap)
        while heap:
            _, track = heapq.heappop(heap)
            members, room, fullest = range(starts[track], starts[track + 1]), 0.0, 0
            for n in members:
                crowd = crowding[images[n], cells[n, 0] + width // 2, cells[n, 1] + width // 2]
                room += (0.05 if is_covered[spots[n]] else 1) / (1 + crowd)
                fullest = max(fullest, held[images[n]])
            entry = -worth[track] * room / len(members), track
            if fullest >= round(level):
                waiting.append(entry)
            elif heap and entry > heap[0]:  # It has lost worth since it was queued.
                heapq.heappush(heap, entry)
            else:
                order.append(track)
                for n in members:
                    held[images[n]] += 1
                    is_covered[spots[n]] = True
                    for i in range(width):
                        for j in range(width):
                            crowding[images[n], cells[n, 0] + i, cells[n, 1] + j] += kernel[i, j]
        level *= _GROWTH
    return np.array(order)
