"""The range of validity: bounds, conditions and the applicability domain."""
