"""What llama.cpp, transformers, MLX and llama-server have in common. Nothing here imports a host."""
