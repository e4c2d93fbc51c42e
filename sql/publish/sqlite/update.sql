-- Changes a row in place, or takes current_record from a version that has ended.
UPDATE OR ABORT {{ table }}
SET {% for name, value in values.items() %}{{ name }} = {{ value }}{{ ", " if not loop.last }}{% endfor %}

WHERE {% for name, value in match.items() %}{{ name }} = {{ value }}{{ " AND " if not loop.last }}{% endfor %}
{% if current %} AND {{ current }} = 1{% endif %}
