export const verification = () => null;
