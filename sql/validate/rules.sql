-- One row for each rule that a row breaks. Every rule is tested, so that a row carries all its reasons.
-- A row that the source could not take apart has that reason alone.
SELECT _sp_row, unnest(CASE WHEN _sp_reject IS NOT NULL THEN [_sp_reject] ELSE list_filter([
    NULL::VARCHAR
    {% for rule in rules %}
    , CASE WHEN {{ rule.broken }} THEN {{ rule.name | text }} END
    {% endfor %}
], lambda rule: rule IS NOT NULL) END) AS rule
FROM typed
WHERE _sp_reject IS NOT NULL
    {% for rule in rules %}
    OR ({{ rule.broken }})
    {% endfor %}
