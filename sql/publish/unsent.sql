-- The versions that the target lacks, with the columns that the load method adds.
SELECT
    _sp_id,
    {{ layout.names | names }}
    {% for stamp in layout.stamps %}
    , {{ stamps[stamp.name] }} AS {{ stamp.name }}
    {% endfor %}
FROM {{ history }}
{% if layout.sightings %}
LEFT JOIN (
    SELECT {{ layout.key | names }}, first_seen AS _sp_first_seen, last_seen AS _sp_last_seen FROM sightings
) USING ({{ layout.key | names }})
{% endif %}
WHERE _sp_id >= (getvariable('first_unsent')::BIGINT << 40)
{% if layout.load != "incremental" %}
    AND _sp_current
{% endif %}
