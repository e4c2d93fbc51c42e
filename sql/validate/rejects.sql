-- One stretch of reject_places: each row as the source sent it, with where it stood and all its reasons, if it has any.
-- The range of row numbers only spares reading the others.
WITH stretch AS (
    FROM reject_places WHERE _sp_place BETWEEN getvariable('first_place') AND getvariable('last_place')
), reasons AS (
    SELECT _sp_row, list_sort(list_distinct(list(rule))) AS _sp_reasons
    FROM failures
    SEMI JOIN stretch USING (_sp_row)
    GROUP BY _sp_row
)
SELECT
    {% for name in columns %}
    CAST(landed.{{ name | name }} AS VARCHAR) AS {{ name | name }},
    {% endfor %}
    _sp_file, _sp_line, _sp_reject, _sp_text, _sp_reasons, _sp_key
FROM landed
JOIN (FROM stretch LEFT JOIN reasons USING (_sp_row)) USING (_sp_row)
WHERE _sp_row BETWEEN getvariable('first_row') AND getvariable('last_row')
ORDER BY _sp_place
