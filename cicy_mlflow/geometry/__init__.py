"""Exact geometry of threefolds and four-folds, computed on batches of configuration matrices.

A matrix is *reduced*, or *listed*, if no rewrite in `reduction.py` applies to it. The catalogs
`original` and `fourfolds` consist of those matrices.
"""
