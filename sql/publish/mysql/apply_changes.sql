-- Updates or deletes the rows that have the keys in a table of changes. The order of the join is fixed, because just
-- after a load the server may still take the table for empty, and scan it for each change.
{{ "UPDATE" if assignments else "DELETE held FROM" }}
{% if lookup %}
    {{ changes }} AS changed STRAIGHT_JOIN {{ table }} AS held FORCE INDEX ({{ lookup }})
{% else %}
    {{ table }} AS held STRAIGHT_JOIN {{ changes }} AS changed FORCE INDEX (by_key)
{% endif %}
    ON {{ same_key | join(" AND ") }}
{% if assignments %}
SET {{ assignments | join(", ") }}
{% endif %}
{% if current %}
WHERE held.{{ current }} = 1
{% endif %}
