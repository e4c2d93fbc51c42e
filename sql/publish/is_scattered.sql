-- Whether the key often falls from one row to the next, judged by the first rows.
SELECT count_if(falls) * 10 > count(*)
FROM (
    SELECT row({{ key | names }}) < lag(row({{ key | names }})) OVER () AS falls
    FROM (
{{ rows }}
    )
    LIMIT 4096
)
