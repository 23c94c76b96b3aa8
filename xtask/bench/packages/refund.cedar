// The grant and the rule that SharedOS is given. They need no entities, which spares Cedar a search.
permit (principal == Agent::"desk", action == Action::"refund", resource == Order::"1001");
forbid (principal, action == Action::"refund", resource) unless { context.total <= 50 };
