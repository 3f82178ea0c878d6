"""The expression tree: its nodes, normal forms, evaluation and names."""
