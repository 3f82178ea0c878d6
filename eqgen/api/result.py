"""The base class of public results."""

from typing import Self


class PublicResult:
    """Subclass it with a workflow's result, and add `save` and `_repr_html_` from `reporting/`, a higher layer."""

    @classmethod
    def from_record(cls, record: object) -> Self:
        """Return a result that shares the attributes of `record`, an instance of the workflow's class."""
        result = object.__new__(cls)
        vars(result).update(vars(record))
        return result
