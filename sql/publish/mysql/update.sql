-- Changes rows in place, or takes current_record from versions that have ended.
UPDATE {{ changes }} AS changed
{{ join }} {{ table }} AS held ON {{ same_key | join(" AND ") }}
SET {{ assignments | join(", ") }}
{% if current %}
WHERE held.{{ current }} = 1
{% endif %}
