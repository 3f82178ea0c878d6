"""Formulas as text: tokenizer, parser and printers."""
