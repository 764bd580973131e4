"""The calls that exist only in TensorFlow. The rest of `nn` uses `keras.ops`."""
