"""The networks of Oliveira et al. (2023): encoders, and the designs composed around them."""
