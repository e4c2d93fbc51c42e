-- Adds a foreign key where SQL Server allows one: to a whole primary key, from columns of exactly the same types.
IF {{ pairs | length }} = (
    SELECT CASE WHEN COUNT(own.name) = COUNT(*) THEN COUNT(*) END
    FROM sys.indexes AS i
    JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
    JOIN sys.columns AS other ON other.object_id = k.object_id AND other.column_id = k.column_id
    LEFT JOIN sys.columns AS own ON own.object_id = {{ table_id }}
        AND ({% for own, other in pairs %}(own.name = {{ own }} AND other.name = {{ other }}){{ " OR " if not loop.last }}{% endfor %})
        AND own.system_type_id = other.system_type_id AND own.max_length = other.max_length
        AND own.precision = other.precision AND own.scale = other.scale
        AND COALESCE(own.collation_name, '') = COALESCE(other.collation_name, '')
    WHERE i.object_id = {{ parent_id }} AND i.is_primary_key = 1 AND k.key_ordinal > 0
)
ALTER TABLE {{ table }} ADD CONSTRAINT {{ name }}
    FOREIGN KEY ({{ columns | join(", ") }}) REFERENCES {{ parent }} ({{ to | join(", ") }}){{ " ON DELETE CASCADE" if cascade }}
