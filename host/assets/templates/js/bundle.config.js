// Steward provides these modules when the policy runs.
export default { external: [/^steward:/] };
