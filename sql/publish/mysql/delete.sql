-- Removes rows that the source has lost, or the child rows of items that changed.
DELETE held FROM {{ changes }} AS changed
{{ join }} {{ table }} AS held ON {{ same_key | join(" AND ") }}
