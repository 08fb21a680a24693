"""SIFT (Lowe, 2004) in vector instructions, with OpenCV's constants."""

from keysieve.compute.sift.scale_space import ScaleSpace

__all__ = ["ScaleSpace"]
