-- A child table's rows, each with the cleaned key of its item.
SELECT child.* REPLACE (
    {% for own, theirs in taken.items() %}
    typed.{{ theirs | name }} AS {{ own | name }}{{ "," if not loop.last }}
    {% endfor %}
)
FROM (
{{ rows }}
) AS child
JOIN typed USING (_sp_row)
