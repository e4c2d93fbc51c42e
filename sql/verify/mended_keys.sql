-- The keys that a repair mends, with how many rows each side has. A row that stands alone under its key is changed in
-- place, since a foreign key may point to it. The rows of any other key are deleted and sent again.
SELECT *, {{ "false" if layout.load == "incremental" else "_sp_staged = 1 AND _sp_held = 1" }} AS _sp_in_place
FROM (
    SELECT {{ layout.key | names }}, coalesce(_sp_staged, 0) AS _sp_staged, coalesce(_sp_held, 0) AS _sp_held
    FROM differences
    LEFT JOIN (SELECT {{ layout.key | names }}, count(*) AS _sp_staged FROM expected_rows GROUP BY ALL)
        USING ({{ layout.key | names }})
    LEFT JOIN (SELECT {{ layout.key | names }}, count(*) AS _sp_held FROM actual_rows GROUP BY ALL)
        USING ({{ layout.key | names }})
)
{% if not remove_extra %}
WHERE _sp_staged > 0
{% endif %}
