// Without `validatorUrl: null`, the page would ask swagger.io for a badge.
SwaggerUIBundle({ url: "/v1/openapi.json", dom_id: "#swagger", validatorUrl: null, docExpansion: "list" });
