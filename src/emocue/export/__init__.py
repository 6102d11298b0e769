"""From a checkpoint to runnable graphs.

`compilation` traces a model into an `outline`, its graphs without weights, and needs torch.
`assembly` fills an outline with weights, and needs only NumPy. `graph_cache` keeps both results.
"""
