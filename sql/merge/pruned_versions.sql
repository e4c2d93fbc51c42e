-- The versions that a prune keeps, in one file. One that ended before the cut-off loses its raw form, or goes altogether.
SELECT
    {{ columns | names }}, _sp_id, _sp_run, _sp_at, _sp_file,
    _sp_line
    {% for name in raw %}
    , CASE WHEN NOT _sp_old THEN {{ name | name }} END AS {{ name | name }}
    {% endfor %}
FROM (SELECT *, coalesce(_sp_ended_at < getvariable('cut_off')::TIMESTAMP, false) AS _sp_old FROM all_versions)
{% if history %}
WHERE NOT _sp_old
{% endif %}
