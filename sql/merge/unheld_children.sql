-- An item counts as changed if it now gives a child row that is not held, as after a new spec or a greater max_depth.
UPDATE compared SET changed = true
WHERE NOT changed AND _sp_row IN (
    SELECT _sp_row
    FROM {{ rows }} AS incoming
    ANTI JOIN {{ held }} AS held ON true
    {% for name in columns %}
        AND incoming.{{ name | name }} IS NOT DISTINCT FROM held.{{ name | name }}
    {% endfor %}
)
