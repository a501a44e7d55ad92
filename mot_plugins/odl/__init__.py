"""Online unsupervised feature learning for tracking. Knows arrays only.

Pixels become features in four steps: `patches`, a `dictionary`, `encoders` and a `pyramid`.
Tensors keep their channels last, and any leading dimensions are a batch.
"""
