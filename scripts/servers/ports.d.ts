export const HOST: string;
export function reservePort(): Promise<{ port: number; release(): void }>;
