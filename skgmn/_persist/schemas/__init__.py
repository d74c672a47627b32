"""What the current format stores, one file for each package."""

from skgmn._persist.schemas import bruno, fewshot, ordering, shared, vision

RECORDS = {
    record.name: record for schema in (ordering, fewshot, bruno, vision, shared) for record in schema.RECORDS
}
