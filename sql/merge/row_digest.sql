-- One SHA-256 of a row's values. Text follows its length, and no other value holds a semicolon, so no two rows read alike.
sha256(concat(
    {% for name, type in columns.items() %}
    {% if type == "BLOB" %}
    sha256({{ name | name }}), ';'
    {% elif type == "VARCHAR" %}
    strlen({{ name | name }}), ';', if(strlen({{ name | name }}) > 1000, sha256({{ name | name }}), {{ name | name }}), ';'
    {% else %}
    CAST({{ name | name }} AS VARCHAR), ';'
    {% endif %}
    {{ "," if not loop.last }}
    {% endfor %}
))
