-- Removes a row that the source has lost, or the child rows of an item that changed.
DELETE FROM {{ table }}
WHERE {% for name, value in match.items() %}{{ name }} = {{ value }}{{ " AND " if not loop.last }}{% endfor %}
