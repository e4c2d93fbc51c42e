-- A target's rows as versions. Where the target does not say when a version ended, it ends when the next one starts.
SELECT
    {{ layout.names | names }},
    (getvariable('batch')::BIGINT << 40) + _sp_row AS _sp_id,
    getvariable('run_id')::BIGINT AS _sp_run,
    coalesce({{ stamps[0] if stamps else "NULL" }}, getvariable('stamp')::TIMESTAMP) AS _sp_at,
    {% if layout.load == "incremental" %}
    CASE WHEN NOT coalesce(current_record, true) THEN
        coalesce(expired_datetime, lead(ingest_datetime) OVER versions, getvariable('stamp')::TIMESTAMP)
    END AS _sp_ended_at,
    lead(_sp_row) OVER versions IS NULL AS _sp_deleted
    {% else %}
    NULL::TIMESTAMP AS _sp_ended_at,
    false AS _sp_deleted
    {% endif %}
FROM target_rows
{% if layout.load == "incremental" %}
WINDOW versions AS (PARTITION BY {{ layout.key | names }} ORDER BY ingest_datetime, current_record)
{% endif %}
