"""Each model's own format for thoughts, answers and tool calls, read from its chat template."""
