"""What is particular to MLX. Nothing here imports torch."""
