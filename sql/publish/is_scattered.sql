-- Whether the key often falls from one row to the next, judged by the first rows.
SELECT count_if(falls) * 10 > count(*)
FROM (
    SELECT _sp_key < lag(_sp_key) OVER () AS falls
    FROM (
        SELECT row({{ key | names }}) AS _sp_key FROM (
{{ rows }}
        )
        LIMIT 4096
    )
)
