-- In a replay, new cleaning may give a held row another key or other values, and so retire its version. That needs a row
-- that takes its place: one that is rejected now keeps its version. Rows are known by a digest of what the source sent.
{% set sent %}{% for name in columns %}CAST({{ name | name }} AS VARCHAR) AS {{ name | name }}, {% endfor %}{% endset %}
DELETE FROM retired WHERE _sp_id IN (
    WITH held AS MATERIALIZED (
        SELECT _sp_id, _sp_key, {{ digest }} AS _sp_digest FROM {{ held }}
    ), replacing AS MATERIALIZED (
        SELECT {{ digest }} AS _sp_digest, count(*) AS _sp_copies
        FROM (SELECT {{ sent }} _sp_row FROM landed)
        {% if key %}
        WHERE _sp_row IN (SELECT _sp_row FROM typed SEMI JOIN accepted USING ({{ key | names }}))
        {% else %}
        WHERE _sp_row IN (SELECT _sp_row FROM accepted)
        {% endif %}
        GROUP BY ALL
    )
    SELECT _sp_id
    {% if key %}
    -- Where the last extract had a reject for a key, that extract's rows were replayed in place of the held one.
    FROM (FROM held ANTI JOIN replacing USING (_sp_digest))
    ANTI JOIN (
        FROM (SELECT _sp_key, {{ digest }} AS _sp_digest FROM {{ rejects }}) SEMI JOIN replacing USING (_sp_digest)
    ) USING (_sp_key)
    {% else %}
    FROM held
    LEFT JOIN replacing USING (_sp_digest)
    QUALIFY row_number() OVER (PARTITION BY _sp_digest ORDER BY _sp_id IN (FROM retired), _sp_id) > coalesce(_sp_copies, 0)
    {% endif %}
)
