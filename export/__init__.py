"""A run to a bundle: ONNX, int8, TFLite and the accuracy gate."""
