# Extensions of MCP that SharedOS does not implement.
client:
  - auth/client-credentials-jwt
  - auth/enterprise-managed-authorization
  - auth/dpop
  - auth/dpop-nonce
  - auth/wif-jwt-bearer
