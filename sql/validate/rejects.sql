-- Each rejected row of one stretch as the source sent it, with where it stood and all its reasons.
-- The range of row numbers only spares reading the others.
SELECT
    {% for name in columns %}
    CAST(landed.{{ name | name }} AS VARCHAR) AS {{ name | name }},
    {% endfor %}
    _sp_file, _sp_line, _sp_reject, _sp_text, reasons._sp_reasons
FROM landed
JOIN (
    SELECT _sp_row, list_sort(list_distinct(list(rule))) AS _sp_reasons
    FROM failures
    SEMI JOIN (FROM reject_stretches WHERE stretch = getvariable('reject_stretch')) USING (_sp_row)
    GROUP BY _sp_row
) AS reasons USING (_sp_row)
WHERE _sp_row BETWEEN getvariable('first_row') AND getvariable('last_row')
ORDER BY _sp_file, _sp_line, _sp_row
