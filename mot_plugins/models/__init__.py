"""Pretrained ONNX models: fetching, rewriting and running them."""
