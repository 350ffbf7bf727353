"""Generation on any host: options, the Model protocol, one output's state, the loop, ranking and results."""
