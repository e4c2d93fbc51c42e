-- Keys that cut the rows into parts of about equal size. The sample goes by a hash, so it is the same each time.
SELECT quantile_disc(row({{ key | names }}), {{ shares }})
FROM (
{{ rows }}
)
WHERE hash({{ key | names }}) % {{ one_in }} = 0
