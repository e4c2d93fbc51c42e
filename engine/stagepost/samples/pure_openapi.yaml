# The sample API behind sample://pure. It follows Pure's conventions, and is far smaller.
openapi: 3.0.3
info: {title: Sample research information, version: "1"}
servers: [{url: /ws/api}]
security: [{api-key: []}]
paths:
  /organizations:
    get:
      parameters: &paging
        - {name: size, in: query, schema: {type: integer, maximum: 1000}}
        - {name: offset, in: query, schema: {type: integer}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                properties: {count: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Organization"}}}
  /persons:
    get:
      parameters: *paging
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                properties: {count: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Person"}}}
  /data-sets:
    get:
      parameters: *paging
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                properties: {count: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/DataSet"}}}
  /prizes:
    get:
      parameters: *paging
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                properties: {count: {type: integer}, items: {type: array, items: {$ref: "#/components/schemas/Prize"}}}
components:
  securitySchemes:
    api-key: {type: apiKey, in: header, name: api-key}
  schemas:
    Content:
      properties:
        pureId: {type: integer, format: int64}
        uuid: {type: string, format: uuid}
        modifiedDate: {type: string, format: date-time}
    ContentRef:
      properties: {uuid: {type: string, format: uuid}, systemName: {type: string}}
    LocalizedString:
      additionalProperties: {type: string}
      example: {en_GB: Some text}
    ClassificationRef:
      properties: {uri: {type: string}, term: {$ref: "#/components/schemas/LocalizedString"}}
    Name:
      properties: {firstName: {type: string}, lastName: {type: string}}
    CompoundDate:
      properties: {year: {type: integer, format: int32}, month: {type: integer, format: int32}}
    Contributor:
      discriminator: {propertyName: typeDiscriminator}
      properties:
        typeDiscriminator: {type: string}
        name: {$ref: "#/components/schemas/Name"}
        role: {$ref: "#/components/schemas/ClassificationRef"}
    InternalContributor:
      allOf: [{$ref: "#/components/schemas/Contributor"}]
      properties:
        person: {$ref: "#/components/schemas/ContentRef"}
        organizations: {type: array, items: {$ref: "#/components/schemas/ContentRef"}}
    ExternalContributor:
      allOf: [{$ref: "#/components/schemas/Contributor"}]
      properties:
        externalOrganizations: {type: array, items: {$ref: "#/components/schemas/ContentRef"}}
    Organization:
      allOf: [{$ref: "#/components/schemas/Content"}]
      properties:
        name: {$ref: "#/components/schemas/LocalizedString"}
        type: {$ref: "#/components/schemas/ClassificationRef"}
    Person:
      allOf: [{$ref: "#/components/schemas/Content"}]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        staffOrganizationAssociations:
          type: array
          items:
            properties:
              organization: {$ref: "#/components/schemas/ContentRef"}
              period:
                properties: {startDate: {type: string, format: date}, endDate: {type: string, format: date}}
    DataSet:
      allOf: [{$ref: "#/components/schemas/Content"}]
      properties:
        title: {$ref: "#/components/schemas/LocalizedString"}
        type: {$ref: "#/components/schemas/ClassificationRef"}
        openAccess: {type: boolean}
        publicationAvailableDate: {$ref: "#/components/schemas/CompoundDate"}
        managingOrganization: {$ref: "#/components/schemas/ContentRef"}
        contributors: {type: array, items: {$ref: "#/components/schemas/Contributor"}}
        keywords: {type: array, items: {type: string}}
    Prize:
      allOf: [{$ref: "#/components/schemas/Content"}]
      properties:
        title: {$ref: "#/components/schemas/LocalizedString"}
        awardDate: {$ref: "#/components/schemas/CompoundDate"}
        receiversOfPrize: {type: array, items: {$ref: "#/components/schemas/Contributor"}}
